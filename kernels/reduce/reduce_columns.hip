// Reduces along an axis that is not the last, in packs of 16 bytes where inner allows. See columns.h.

// op: reduce
// types: f32 f64 f16 bf16 f16->f32 bf16->f32
// algorithm: sum prod min max amax mean norm1 norm2
// requires: length <= 1 << 30
// define: INDEXED = with_index, N = inner * itemsize % 16 == 0 ? 16 / itemsize : 1, PACKS = outer * inner / N
// define: ROWS = min(1 << clog2(cdiv(length, 4)), 256 / min(1 << clog2(max(PACKS, 1)), N == 1 ? 32 : 16)), TILES = cdiv(PACKS, 256 / ROWS)
// define: SPLITS = max(min(length / (8 * ROWS), 4 * processors / max(TILES, 1)), 1), LANES = min(1 << clog2(SPLITS), 256)
// bind: results = outer * inner, splits = SPLITS
// workspace: SPLITS > 1 ? results * SPLITS * 16 : 0
// launch: reduce_columns
// grid: TILES, SPLITS
// block: 256 / ROWS, ROWS
// launch: reduce_parts
// grid: SPLITS > 1 ? cdiv(results, 256 / LANES) : 0
// block: LANES, 256 / LANES
#include "columns.h"
