/*
 * kernels.c
 *	  Packing a vector's codes, and finding those that lie in a set.
 *
 * For "WHERE discount BETWEEN 1 AND 3" the set is a range of codes, and for a
 * join on a dense key it is the filter's bitmap.  This is the inner loop of a
 * scan that has vectors, so there is a "kernel" for each kind of processor that
 * it was measured to be faster on.  The first that the processor supports is
 * used.  test/kernels compares each with the portable one, without a server.
 */
#include "postgres.h"

#if defined(__x86_64__) && defined(__GNUC__)
#define HAS_X86_KERNELS
#include <immintrin.h>
#endif

#include "pg_dpp/summary/vector.h"

/*
 * Fills in as many codes as a vector's count says.  Each kind is one of the
 * special codes, or DPP_CODE_LEAST for a value.  "least" exceeds "greatest" if
 * there is no value.  Returns false if the values lie too far apart.
 */
bool
dpp_vector_pack(DppVector *vector, const int64 *values, const uint8 *kinds, int64 least,
				int64 greatest)
{
	uint64 span = least <= greatest ? (uint64) greatest - (uint64) least : 0;
	int width = 1;

	if (span >= (UINT64CONST(1) << DPP_MAX_CODE_BITS) - DPP_CODE_LEAST)
		return false;
	while ((span + DPP_CODE_LEAST) >> width != 0)
		width++;
	vector->least = least <= greatest ? least : 0;
	vector->width = width;

	uint8 *next = vector->codes;
	uint64 pending = 0;
	int npending = 0;
	int count = vector->count;

	for (int i = 0; i < count; i++)
	{
		uint64 distance = kinds[i] == DPP_CODE_LEAST ? (uint64) values[i] - (uint64) least : 0;

		pending |= (kinds[i] + distance) << npending;
		npending += width;
		for (int byte = 0; byte < sizeof(pending); byte++)
			next[byte] = (uint8) (pending >> (8 * byte));
		next += npending / 8;
		pending >>= npending / 8 * 8;
		npending %= 8;
	}
	return true;
}

/* Neither loop has a branch that depends on the data. */
static int
select_portably(const DppVector *vector, const DppCodeSet *set, uint16 *restrict positions)
{
	uint32 low = set->low;
	uint32 span = set->high - low;
	uint32 first_bit = set->first_bit;
	const uint64 *bitmap = set->bitmap;
	int count = vector->count;
	int found = 0;

	for (int i = 0; bitmap == NULL && i < count; i++)
	{
		positions[found] = i;
		found += dpp_vector_code(vector, i) - low <= span;
	}
	for (int i = 0; bitmap != NULL && i < count; i++)
	{
		uint32 distance = dpp_vector_code(vector, i) - low;
		uint32 bit = first_bit + Min(distance, span);

		positions[found] = i;
		found += (distance <= span) & (int) (bitmap[bit / 64] >> (bit % 64));
	}
	return found;
}

static bool
always(void)
{
	return true;
}

#ifdef HAS_X86_KERNELS

/* A code must lie within four bytes, whichever bit of the first it starts at. */
#define MAX_LANE_WIDTH 25
#define LANES 8

static bool
has_avx2(void)
{
	return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("popcnt");
}

/* The last lanes may have looked at padding.  Returns how many of the positions are real. */
static inline int
without_padding(const uint16 *positions, int found, int count)
{
	while (found > 0 && positions[found - 1] >= count)
		found--;
	return found;
}

/* For each mask of eight lanes, the numbers of those that are set. */
static uint16 set_lanes[1 << LANES][LANES];

static void
fill_set_lanes(void)
{
	for (int mask = 0; mask < 1 << LANES; mask++)
		for (int lane = 0, count = 0; lane < LANES; lane++)
			if (mask & (1 << lane))
				set_lanes[mask][count++] = lane;
}

/*
 * Eight codes take "width" whole bytes.  Each half of a register is loaded with
 * the bytes of four codes, and a shuffle and a shift bring each into its lane.
 */
__attribute__((target("avx2,popcnt"))) static int
select_with_avx2(const DppVector *vector, const DppCodeSet *set, uint16 *restrict positions)
{
	int width = vector->width;
	int count = vector->count;
	int second_half = LANES / 2 * width / 8;
	uint32 sources[LANES];
	uint32 shifts[LANES];

	if (width > MAX_LANE_WIDTH)
		return select_portably(vector, set, positions);
	if (set_lanes[2][0] == 0)
		fill_set_lanes();
	for (int lane = 0; lane < LANES; lane++)
	{
		uint32 bit = lane * width - (lane < LANES / 2 ? 0 : second_half * 8);

		sources[lane] = 0x03020100 + 0x01010101 * (bit / 8);
		shifts[lane] = bit % 8;
	}

	const __m256i source = _mm256_loadu_si256((const __m256i *) sources);
	const __m256i shift = _mm256_loadu_si256((const __m256i *) shifts);
	const __m256i code_mask = _mm256_set1_epi32((1 << width) - 1);
	const __m256i low = _mm256_set1_epi32((int) set->low);
	const __m256i span = _mm256_set1_epi32((int) (set->high - set->low));
	const __m256i first_bit = _mm256_set1_epi32((int) set->first_bit);
	const int *bitmap = (const int *) set->bitmap;
	const uint8 *bytes = vector->codes;
	int found = 0;

	for (int i = 0; i < count; i += LANES, bytes += width)
	{
		__m256i codes =
			_mm256_loadu2_m128i((const __m128i *) (bytes + second_half), (const __m128i *) bytes);

		codes = _mm256_srlv_epi32(_mm256_shuffle_epi8(codes, source), shift);

		__m256i distance = _mm256_sub_epi32(_mm256_and_si256(codes, code_mask), low);
		__m256i clamped = _mm256_min_epu32(distance, span);
		__m256i passes = _mm256_cmpeq_epi32(distance, clamped);

		/* Each lane's bit of the bitmap is moved into its sign, which is all that counts. */
		if (bitmap != NULL)
		{
			__m256i bit = _mm256_add_epi32(clamped, first_bit);
			__m256i words = _mm256_i32gather_epi32(bitmap, _mm256_srli_epi32(bit, 5), 4);

			passes = _mm256_and_si256(
				passes, _mm256_sllv_epi32(words, _mm256_andnot_si256(bit, _mm256_set1_epi32(31))));
		}

		int mask = _mm256_movemask_ps(_mm256_castsi256_ps(passes));

		_mm_storeu_si128((__m128i *) (positions + found),
						 _mm_add_epi16(_mm_loadu_si128((const __m128i *) set_lanes[mask]),
									   _mm_set1_epi16((short) i)));
		found += __builtin_popcount(mask);
	}
	return without_padding(positions, found, count);
}

#define WIDE_LANES 16

static bool
has_avx512(void)
{
	return __builtin_cpu_supports("avx512vbmi") && has_avx2();
}

/* The same for sixteen codes.  Here a shuffle crosses the halves, and lanes can be compressed. */
__attribute__((target("avx512f,avx512bw,avx512vbmi,popcnt"))) static int
select_with_avx512(const DppVector *vector, const DppCodeSet *set, uint16 *restrict positions)
{
	int width = vector->width;
	int count = vector->count;

	if (width > MAX_LANE_WIDTH)
		return select_portably(vector, set, positions);

	const __m512i lanes = _mm512_set_epi32(15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0);
	const __m512i starts = _mm512_mullo_epi32(lanes, _mm512_set1_epi32(width));
	const __m512i source = _mm512_add_epi32(
		_mm512_mullo_epi32(_mm512_srli_epi32(starts, 3), _mm512_set1_epi32(0x01010101)),
		_mm512_set1_epi32(0x03020100));
	const __m512i shift = _mm512_and_si512(starts, _mm512_set1_epi32(7));
	const __m512i code_mask = _mm512_set1_epi32((1 << width) - 1);
	const __m512i low = _mm512_set1_epi32((int) set->low);
	const __m512i span = _mm512_set1_epi32((int) (set->high - set->low));
	const __m512i first_bit = _mm512_set1_epi32((int) set->first_bit);
	const uint64 *bitmap = set->bitmap;
	const uint8 *bytes = vector->codes;
	int found = 0;

	for (int i = 0; i < count; i += WIDE_LANES, bytes += (Size) width * WIDE_LANES / 8)
	{
		__m512i codes =
			_mm512_srlv_epi32(_mm512_permutexvar_epi8(source, _mm512_loadu_si512(bytes)), shift);
		__m512i distance = _mm512_sub_epi32(_mm512_and_si512(codes, code_mask), low);
		__mmask16 passes = _mm512_cmple_epu32_mask(distance, span);

		/* A rotation counts modulo 32, so it brings each lane's bit to the lowest place. */
		if (bitmap != NULL)
		{
			__m512i bit = _mm512_add_epi32(distance, first_bit);
			__m512i words = _mm512_mask_i32gather_epi32(_mm512_setzero_si512(), passes,
														_mm512_srli_epi32(bit, 5), bitmap, 4);

			passes = _mm512_test_epi32_mask(_mm512_rorv_epi32(words, bit), _mm512_set1_epi32(1));
		}

		__m512i kept =
			_mm512_maskz_compress_epi32(passes, _mm512_add_epi32(lanes, _mm512_set1_epi32(i)));

		_mm256_storeu_si256((__m256i *) (positions + found), _mm512_cvtepi32_epi16(kept));
		found += __builtin_popcount(passes);
	}
	return without_padding(positions, found, count);
}

#endif /* HAS_X86_KERNELS */

const DppKernel dpp_kernels[] = {
#ifdef HAS_X86_KERNELS
	{"avx512", has_avx512, select_with_avx512},
	{"avx2", has_avx2, select_with_avx2},
#endif
	{"portable", always, select_portably},
};

const int dpp_num_kernels = lengthof(dpp_kernels);

/* Runs the best kernel.  The set must not be empty, and both arrays must have their padding. */
int
dpp_vector_select(const DppVector *vector, const DppCodeSet *set, uint16 *positions)
{
	static const DppKernel *best;

	for (int i = 0; best == NULL; i++)
		if (dpp_kernels[i].is_supported())
			best = &dpp_kernels[i];
	return best->select(vector, set, positions);
}
