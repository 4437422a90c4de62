import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from spamnb.bayes.vocabulary import HashVocabulary

# Crowds at both ends share their leading bits.
HASHES = st.integers(0, 2**32 - 1) | st.integers(0, 9) | st.integers(2**32 - 10, 2**32 - 1)


@given(st.sets(HASHES), st.lists(HASHES))
def test_it_finds_what_a_plain_search_finds(hashes, others):
    hashes = sorted(hashes)
    wanted = others + hashes[::-2]
    known, places = HashVocabulary(np.array(hashes, np.uint32)).find(np.array(wanted, np.uint32))
    expected = [(at, hashes.index(each)) for at, each in enumerate(wanted) if each in hashes]
    assert list(zip(known.tolist(), places.tolist(), strict=True)) == expected


@given(st.sets(HASHES), st.lists(HASHES))
@example(set(range(0, 80, 2)), list(range(81)))
def test_hints_lead_to_the_same_places(hashes, others):
    vocabulary = HashVocabulary(np.array(sorted(hashes), np.uint32))
    wanted = np.array([*others, *hashes], np.uint32)
    known, places = vocabulary.find(wanted)
    is_known, again = vocabulary.find_again(wanted, vocabulary.hints(wanted, known, places))
    assert (is_known.nonzero()[0].tolist(), again.tolist()) == (known.tolist(), places.tolist())
