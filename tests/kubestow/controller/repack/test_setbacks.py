from kubestow.controller.repack.setbacks import Setbacks


def test_a_node_whose_removal_keeps_failing_is_tried_ever_more_rarely():
    setbacks, tries = Setbacks(10), []
    for now in range(200):
        if not setbacks.left_alone({"a"}, now):
            tries.append(now)
            setbacks.note(["a"], now)

    assert tries == [0, 10, 30, 70, 150]
    assert not setbacks.left_alone(set(), 200)
