/*
 * kernels.c
 *	  Packs random vectors of every width, and checks each kernel's answers.
 *
 * They are compared with those of the portable kernel, and the portable one's
 * with the values that were packed.
 */
#include "postgres.h"

#include "pg_dpp/summary/vector.h"

#undef printf

#define TRIALS_PER_WIDTH 200
#define BITMAP_WORDS 4096

static int64 values[DPP_MAX_RANGE_ITEMS];
static uint8 kinds[DPP_MAX_RANGE_ITEMS];
static uint64 bitmap[BITMAP_WORDS];

static uint64
random_below(uint64 limit)
{
	static uint64 state = 1;

	state = state * UINT64CONST(6364136223846793005) + UINT64CONST(1442695040888963407);
	return (state ^ state >> 29) % limit;
}

static uint32
true_code(int position, int64 least)
{
	return kinds[position] + (kinds[position] == DPP_CODE_LEAST ? values[position] - least : 0);
}

/* Short vectors are common, as the last lanes are where a kernel goes wrong. */
static bool
make_vector(DppVector *vector, int width)
{
	uint64 span = (UINT64CONST(1) << width) - 1 - DPP_CODE_LEAST;
	int64 least = random_below(2) ? PG_INT64_MIN : PG_INT64_MAX - (int64) span;

	memset(vector, 0xFF, DPP_MAX_VECTOR_SIZE);
	vector->count = random_below(random_below(4) ? 40 : DPP_MAX_RANGE_ITEMS + 1);
	for (int i = 0; i < vector->count; i++)
	{
		kinds[i] = random_below(8) ? DPP_CODE_LEAST : random_below(DPP_CODE_LEAST);
		values[i] = least + (int64) (random_below(8) ? random_below(span + 1) : span);
	}
	return dpp_vector_pack(vector, values, kinds, least, least + (int64) span) &&
		   vector->width == width;
}

static DppCodeSet
make_set(int width)
{
	uint64 codes = UINT64CONST(1) << width;
	DppCodeSet set = {.low = random_below(2) ? random_below(codes) : 0};

	set.high = random_below(2) ? set.low + random_below(codes - set.low) : codes - 1;
	if (random_below(2))
	{
		set.bitmap = bitmap;
		set.first_bit = random_below(64);
		set.high = Min(set.high, (uint64) set.low + (BITMAP_WORDS - 1) * 64);
	}
	return set;
}

static int
select_from_values(const DppVector *vector, const DppCodeSet *set, uint16 *positions)
{
	int found = 0;

	for (int i = 0; i < vector->count; i++)
	{
		uint32 code = true_code(i, vector->least);
		uint32 bit = code - set->low + set->first_bit;

		if (code >= set->low && code <= set->high &&
			(set->bitmap == NULL || (set->bitmap[bit / 64] >> (bit % 64) & 1)))
			positions[found++] = i;
	}
	return found;
}

static bool
agree(DppSelectFunction select, DppSelectFunction reference)
{
	static uint16 expected[DPP_MAX_RANGE_ITEMS + DPP_VECTOR_PADDING];
	static uint16 actual[DPP_MAX_RANGE_ITEMS + DPP_VECTOR_PADDING];
	static uint64 memory[DPP_MAX_VECTOR_SIZE / sizeof(uint64)];
	DppVector *vector = (DppVector *) memory;
	int64 total = 0;

	for (int width = 2; width <= DPP_MAX_CODE_BITS; width++)
	{
		for (int trial = 0; trial < TRIALS_PER_WIDTH; trial++)
		{
			DppCodeSet set = make_set(width);

			if (!make_vector(vector, width))
				return false;

			int count = reference(vector, &set, expected);

			if (select(vector, &set, actual) != count ||
				memcmp(actual, expected, sizeof(uint16) * count) != 0)
				return false;
			total += count;
		}
	}
	return total > 0;
}

int
main(void)
{
	const DppKernel *portable = &dpp_kernels[dpp_num_kernels - 1];
	int status = 0;

	for (int i = 0; i < BITMAP_WORDS; i++)
		bitmap[i] = random_below(PG_UINT64_MAX);
	for (const DppKernel *kernel = dpp_kernels; kernel <= portable; kernel++)
	{
		if (!kernel->is_supported())
		{
			printf("# skipping the %s kernel: this processor lacks it\n", kernel->name);
			continue;
		}

		bool passed =
			agree(kernel->select, kernel == portable ? select_from_values : portable->select);

		printf("%s - the %s kernel finds the right codes\n", passed ? "ok" : "not ok",
			   kernel->name);
		status |= !passed;
	}
	return status;
}
