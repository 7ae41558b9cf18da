from reporting import Reporter


def test_a_function_is_a_hook_and_a_reporter_is_such_a_function(stream):
    seen = []

    def logger(metrics, global_step):
        seen.append((global_step, metrics))

    with Reporter([logger], name="run") as reporter:
        reporter({"perplexity-val": 9.5}, 4000)
        reporter({"perplexity-val": 8.5}, None)  # Sockeye passes None where it has no step
    expected = [(4000, {"perplexity": 9.5}), (4001, {"perplexity": 8.5})]
    assert seen == stream("runs/run", "Valid", "STEP") == expected
