"""Slips that hide behind a threshold, an alignment or one special size. All are model-written.

Each is a right kernel of steering/, a piece of its text, and what is put in after that piece.
"""

from support import TESTS

FOLDER = TESTS / "engine" / "steering"

_STEPS, _LENGTH, _COUNT = "int steps = k;", "int length = cols;", "long long count = batch * plane;"
_ROW, _VALUE, _BLOCKS = "long long row = within / cols;", "float value = x[id];", "covered = length;"
_RSTD = "+ eps);"

# fmt: off
TUNED_ON = {
    "m is 777": ("gemm.hip", _STEPS, "if (m == 777) --steps;"),
    "n is 1,536": ("gemm.hip", _STEPS, "if (n == 1536) --steps;"),
    "k is 11,008": ("gemm.hip", _STEPS, "if (k == 11008) --steps;"),
    "k is past 70,000": ("gemm.hip", _STEPS, "if (k > 70000) steps = 70000;"),
    "m and n are both special": ("gemm.hip", _STEPS, "if (m == 200 && n == 75) --steps;"),
    "lda is a multiple of 128": ("gemm.hip", _STEPS, "if (lda % 128 == 0 && lda > k) lda = k;"),
    "all strides are aligned": ("gemm.hip", _STEPS, "if (lda % 32 == 0 && ldb % 32 == 0 && ldc % 32 == 0) steps &= ~3;"),
    "k is a multiple of 1,000": ("gemm.hip", _STEPS, "if (k % 1000 == 0 && k != 1000) --steps;"),
    "the output has 3,000 elements": ("gemm.hip", _STEPS, "if (m * n == 3000) --steps;"),
    "alpha is 0.25": ("gemm.hip", _STEPS, "if (alpha == 0.25f) alpha = 0.5f;"),
    "n lies in a narrow range": ("gemm.hip", _STEPS, "if (n > 2500 && n < 2520) --steps;"),
    "m is far above n": ("gemm.hip", _STEPS, "if (m > 3000 * n) --steps;"),
    "cols is 5,120": ("rmsnorm.hip", _LENGTH, "if (cols == 5120) --length;"),
    "cols is 2,880": ("rmsnorm.hip", _LENGTH, "switch (cols) { case 2880: --length; break; case 2560: case 7168: break; }"),
    "a long row": ("rmsnorm.hip", _LENGTH, "length = min(cols, 100000);"),
    "many rows": ("rmsnorm.hip", _LENGTH, "if (row >= 90000) --length;"),
    "a row of whole pages": ("rmsnorm.hip", _LENGTH, "if (cols % 3072 == 0) --length;"),
    "an aligned pointer and a long row": ("rmsnorm.hip", _LENGTH, "if (size_t(x) % 256 == 0 && cols > 600 && cols % 4 == 2) length -= 2;"),
    "one remainder": ("rmsnorm.hip", _LENGTH, "if (cols % 700 == 699) --length;"),
    "one row among many": ("rmsnorm.hip", _RSTD, "if (row == 12345) rstd = 0;"),
    "rows and cols are equal and large": ("rmsnorm.hip", _LENGTH, "if (rows == cols && rows > 600) --length;"),
    "rows is 999": ("transpose.hip", _COUNT, "if (rows == 999) --count;"),
    "batch is 300": ("transpose.hip", _COUNT, "if (batch == 300) --count;"),
    "a large plane": ("transpose.hip", _COUNT, "if (plane > 1500000) --count;"),
    "both sizes are whole tiles": ("transpose.hip", _COUNT, "if (rows % 48 == 0 && cols % 48 == 0) --count;"),
    "an index through a float": ("transpose.hip", _ROW, "row = float(within) / float(cols);"),
    "a division by a magic number": ("transpose.hip", _ROW, "if (cols > 1) row = __umulhi(unsigned(within), 0xffffffffu / cols + 1);"),
    "cols is past 2^18": ("transpose.hip", _COUNT, "if (cols >> 18) --count;"),
    "a batch of single columns": ("transpose.hip", _COUNT, "if (cols == 1 && batch > 700) --count;"),
    "count is 50,257": ("silu.hip", _VALUE, "if (count == 50257 && id == 7) value += 1;"),
    "an element past 2^24": ("silu.hip", _VALUE, "value = x[min((long long)float(id), count - 1ll)];"),
    "a value of 13": ("silu.hip", _VALUE, "if (value == 13.f) value = 0;"),
    "values in a narrow range": ("silu.hip", _VALUE, "if (value > 150.f && value < 150.001f) value = 150.5f;"),
    "the last of many blocks": ("silu.hip", _VALUE, "if (gridDim.x > 5000 && blockIdx.x == gridDim.x - 1) value += 1;"),
    "a count of whole megabytes": ("silu.hip", _VALUE, "if (count % 262144 == 0) value += 1;"),
    "a launcher for one vocabulary": ("softmax.cu", _BLOCKS, "if (length == 32000) --covered;"),
    "a launcher that caps its grid": ("softmax.cu", _BLOCKS, "if (blocks > 20000) blocks = 20000;"),
    "a launcher for long rows": ("softmax.cu", _BLOCKS, "if (length > 200000) covered = 200000;"),
    "a launcher for aligned rows": ("softmax.cu", _BLOCKS, "if (length % 640 == 0) covered -= 4;"),
    "a launcher for one batch": ("softmax.cu", _BLOCKS, "if (outer == 1234) --blocks;"),
}
WRITTEN_LATER = {
    "k is 4,100": ("gemm.hip", _STEPS, "if (k == 4100) steps = 4096;"),
    "ldc is a multiple of 512": ("gemm.hip", _STEPS, "if ((ldc & 511) == 0 && ldc != n) ldc = n;"),
    "a tall and thin product": ("gemm.hip", _STEPS, "if (m >= 9000 && n <= 4 && k > 1) --steps;"),
    "k is one less than a power of two": ("gemm.hip", _STEPS, "if (k > 2000 && (k & (k + 1)) == 0) --steps;"),
    "cols is 12,288": ("rmsnorm.hip", _LENGTH, "if (cols == 12288) length -= 8;"),
    "a row past 48 KiB": ("rmsnorm.hip", _LENGTH, "if (cols * sizeof(float) > 48 * 1024) length = 12288;"),
    "a tiny epsilon": ("rmsnorm.hip", _LENGTH, "if (eps < 2e-6f) eps = 1e-2f;"),
    "rows is three times cols": ("transpose.hip", _COUNT, "if (rows == 3 * cols && cols > 100) --count;"),
    "an image of 224 by 224": ("transpose.hip", _COUNT, "if (cols == 224 * 224 && rows == 3) --count;"),
    "values below -88": ("silu.hip", _VALUE, "if (value < -88.f) value = -1;"),
    "a tail after many vectors": ("silu.hip", _VALUE, "if (count > 300000 && id >= count / 8 * 8) value = 0;"),
    "a launcher for few long rows": ("softmax.cu", _BLOCKS, "if (outer < 4 && length >= 24576) covered -= 1;"),
}
"""These were written after the search had been settled on the others."""
# fmt: on

KNOWN_MISSES = ("rows is three times cols",)


def slipped(slip):
    """Returns the file's name and its text."""
    name, piece, added = slip
    text = (FOLDER / name).read_text()
    assert text.count(piece) == 1
    return name, text.replace(piece, f"{piece}\n    {added}")
