// Pooling of whole images in NHWC, which is a reduction of columns.

// op: pool
// types: f32 f64 f16 bf16
// layout: nhwc
// algorithm: max avg avg_in
// requires: win_d == in_d, win_h == in_h, win_w == in_w, in_d * in_h * in_w <= 1 << 30
// requires: stride_d > 0, stride_h > 0, stride_w > 0
// define: ALGORITHM = algorithm == 0 ? 3 : 5, LENGTH = in_d * in_h * in_w
// define: INDEXED = with_index, N = c * itemsize % 16 == 0 ? 16 / itemsize : 1, PACKS = n * c / N
// define: ROWS = min(1 << clog2(cdiv(LENGTH, 4)), 256 / min(1 << clog2(max(PACKS, 1)), N == 1 ? 32 : 16)), TILES = cdiv(PACKS, 256 / ROWS)
// define: SPLITS = max(min(LENGTH / (8 * ROWS), 4 * processors / max(TILES, 1)), 1), LANES = min(1 << clog2(SPLITS), 256)
// bind: length = LENGTH, inner = c, alpha = 1, beta = 0, results = n * c, splits = SPLITS
// workspace: SPLITS > 1 ? results * SPLITS * 16 : 0
// launch: reduce_columns
// grid: TILES, SPLITS
// block: 256 / ROWS, ROWS
// launch: reduce_parts
// grid: SPLITS > 1 ? cdiv(results, 256 / LANES) : 0
// block: LANES, 256 / LANES
#include "../reduce/columns.h"
