from kubestow.controller.tasks import comes_true


async def test_a_condition_is_polled_until_it_holds():
    answers = iter([False, None, "yes"])
    assert await comes_true(lambda: next(answers), 60, every=0) is True


async def test_a_condition_that_never_holds_is_given_up():
    assert await comes_true(lambda: False, 0.01, every=0.001) is False
