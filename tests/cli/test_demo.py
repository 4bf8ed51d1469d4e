def test_the_demo_finds_sensible_neighbours(run):
    output = run("demo")
    assert "words per second" in output
    (line,) = [line for line in output.splitlines() if line.strip().startswith("sine:")]
    assert "cosine" in line


def test_config(run):
    assert "instruction set" in run("config")
