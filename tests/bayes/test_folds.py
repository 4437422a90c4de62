from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from spamnb.bayes.folds import deal_folds


@given(st.lists(st.sampled_from("abcd"), min_size=1), st.integers(2, 10))
def test_every_class_and_every_fold_is_spread_evenly(labels, folds):
    dealt = deal_folds(labels, folds).tolist()
    held = Counter(zip(labels, dealt, strict=True))
    for sizes in (
        [dealt.count(fold) for fold in range(folds)],
        *([held[label, fold] for fold in range(folds)] for label in labels),
    ):
        assert max(sizes) - min(sizes) <= 1


def test_the_draw_is_shuffled_and_never_changes():
    assert deal_folds(["a"] * 6, 3).tolist() == [1, 2, 1, 0, 2, 0]
