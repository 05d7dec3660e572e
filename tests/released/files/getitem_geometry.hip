// Reads the 24 values of getitem's geometry by their places in the manual.

// op: getitem
// types: f64
// grid: 1
// block: 1
__global__ void getitem(const double* dy, const long long* index, double* dx, int* error, const long long* geometry,
                        int rows, int width) {
    const long long tensors = geometry[0], tensor_step = geometry[1], index_axis = geometry[2], start = geometry[3];
    const long long *dy_sizes = geometry + 4, *dx_steps = geometry + 9;
    const long long *indexed_sizes = geometry + 14, *indexed_steps = geometry + 19;
    for (int id = 0; id < rows * width; ++id) {
        long long rest = id, row = 0, place = start;
        for (int axis = 4; axis >= 0; rest /= dy_sizes[axis--]) {
            place += rest % dy_sizes[axis] * dx_steps[axis];
            if (axis == index_axis) row = rest % dy_sizes[axis];
        }
        bool is_valid = true;
        for (int j = 0; j < tensors; ++j) {
            const long long value = index[j * tensor_step + row], size = indexed_sizes[j];
            if (value < -size || value >= size) error[j] = -1, is_valid = false;
            else place += (value < 0 ? value + size : value) * indexed_steps[j];
        }
        if (is_valid) dx[place] += dy[id];
    }
}
