// Converts each value with AMD's instructions, into each half of a word, and back.
__global__ void builtins(const float* x, int* words, float* values) {
    const int id = blockIdx.x * blockDim.x + threadIdx.x;
    words += 4 * id;
    values += 4 * id;
    words[0] = __builtin_amdgcn_cvt_pk_fp8_f32(x[id], 1.0f, 0x11223344, false);
    words[1] = __builtin_amdgcn_cvt_pk_fp8_f32(1.0f, x[id], 0x11223344, true);
    words[2] = __builtin_amdgcn_cvt_pk_bf8_f32(x[id], 1.0f, 0x11223344, false);
    words[3] = __builtin_amdgcn_cvt_pk_bf8_f32(1.0f, x[id], 0x11223344, true);
    values[0] = __builtin_amdgcn_cvt_f32_fp8(words[1], 3);
    values[1] = __builtin_amdgcn_cvt_pk_f32_fp8(words[1], true)[1];
    values[2] = __builtin_amdgcn_cvt_f32_bf8(words[2], 0);
    values[3] = __builtin_amdgcn_cvt_pk_f32_bf8(words[2], false)[0];
}
