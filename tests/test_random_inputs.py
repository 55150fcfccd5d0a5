import pytest

import fuzz


@pytest.mark.parametrize("first_seed", range(0, 1500, 300))
def test_seeded_inputs(first_seed):
    for seed in range(first_seed, first_seed + 300):
        fuzz.one_round(seed)
