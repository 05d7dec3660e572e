// Reduces contiguous rows. A few long rows are shared among enough blocks to fill the device. See rows.h.

// op: reduce
// types: f32 f64 f16 bf16 f16->f32 bf16->f32
// algorithm: sum prod min max amax mean norm1 norm2
// requires: length <= 1 << 30
// define: INDEXED = with_index, PACKS = cdiv(length * itemsize, 16), THREADS = min(1 << clog2(cdiv(PACKS, 4)), 256)
// define: SPLITS = max(min(PACKS / 1024, 8 * processors / max(outer, 1)), 1), LANES = min(1 << clog2(SPLITS), 256)
// bind: results = outer, splits = SPLITS
// workspace: SPLITS > 1 ? outer * SPLITS * 16 : 0
// launch: reduce_rows
// grid: cdiv(results, 256 / THREADS), SPLITS
// block: THREADS, 256 / THREADS
// launch: reduce_parts
// grid: SPLITS > 1 ? cdiv(results, 256 / LANES) : 0
// block: LANES, 256 / LANES
#include "rows.h"
