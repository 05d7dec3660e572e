// Pooling of whole images in NCHW, which is a reduction of rows.

// op: pool
// types: f32 f64 f16 bf16
// algorithm: max avg avg_in
// requires: win_d == in_d, win_h == in_h, win_w == in_w, in_d * in_h * in_w <= 1 << 30
// requires: stride_d > 0, stride_h > 0, stride_w > 0
// define: ALGORITHM = algorithm == 0 ? 3 : 5, LENGTH = in_d * in_h * in_w
// define: INDEXED = with_index, PACKS = cdiv(LENGTH * itemsize, 16), THREADS = min(1 << clog2(cdiv(PACKS, 4)), 256)
// define: SPLITS = max(min(PACKS / 1024, 8 * processors / max(n * c, 1)), 1), LANES = min(1 << clog2(SPLITS), 256)
// bind: length = LENGTH, alpha = 1, beta = 0, results = n * c, splits = SPLITS
// workspace: SPLITS > 1 ? n * c * SPLITS * 16 : 0
// launch: reduce_rows
// grid: cdiv(results, 256 / THREADS), SPLITS
// block: THREADS, 256 / THREADS
// launch: reduce_parts
// grid: SPLITS > 1 ? cdiv(results, 256 / LANES) : 0
// block: LANES, 256 / LANES
#include "../reduce/rows.h"
