from dermseg.errors import DermsegError, first_cause


def test_errors_that_cause_each_other_are_searched_once():
    outer, inner = RuntimeError(), OSError()
    outer.__cause__, inner.__context__ = inner, outer
    assert first_cause(outer, OSError) is inner and first_cause(outer, DermsegError) is None
