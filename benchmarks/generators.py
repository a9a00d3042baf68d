"""Generator throughput against MOA's."""

from benchmarks.harness import Table, create_ratio, main, measure_cpu_time
from benchmarks.peers import moa
from streamgauge.schema.blocks import BLOCK_VALUES
from streamgauge.streams.synthetic import open_spec

BLOCK_SIZE = 20_000
BLOCK_COUNT = 25
# Both sides have the same features, noise and sizes: the defaults are equal.
MOA_COMMANDS = {
    "sea": "generators.SEAGenerator",
    "stagger": "generators.STAGGERGenerator",
    "hyperplane": "generators.HyperplaneGenerator",
    "agrawal": "generators.AgrawalGenerator",
    "rbf": "generators.RandomRBFGenerator",
    "random-tree": "generators.RandomTreeGenerator",
    "sine": "generators.SineGenerator",
    "sea:minority=0.5": "generators.SEAGenerator -b",
    "sea:drifts=[50000],width=1000": (
        "ConceptDriftStream -s generators.SEAGenerator -d (generators.SEAGenerator -f 2) -p 50000 -w 1000"
    ),
    "hyperplane:features=200": "generators.HyperplaneGenerator -a 200",
    "rbf:features=200,classes=20": "generators.RandomRBFGenerator -a 200 -c 20",
}
SPECS_WITHOUT_PEER = (
    "paper:StaticIm10+Split5,events=1e6",
    "paper:Borderline100(static),events=1e6",
    "difficulty:minority=0.05,every=50000,drift=incremental,width=50000",
    "mix:streams=[(rbf),(rbf:every=50000)]",
)


def run_benchmarks(quick: bool) -> list[Table]:
    table = Table(
        "Generators",
        f"Millions of events per CPU second, from the fastest block of {BLOCK_SIZE:,} on each side. `draw` "
        "gives NumPy arrays, and `read` Arrow blocks, no larger than the pipeline's.",
        ["Stream", "MOA", "`draw`", "against MOA", "`read`", "against MOA"],
    )
    for spec in list(MOA_COMMANDS)[:2] if quick else MOA_COMMANDS:
        peer, (draw, read) = moa.time_generator(MOA_COMMANDS[spec]).rate / 1e6, _measure_rates(spec)
        table.add(
            f"`{spec}`", peer, draw, create_ratio(draw / peer, at_least=2), read, create_ratio(read / peer)
        )
    for spec in SPECS_WITHOUT_PEER:
        draw, read = _measure_rates(spec)
        table.add(f"`{spec}`", None, draw, None, read, None)
    return [table]


def _measure_rates(spec: str) -> tuple[float, float]:
    source = open_spec(spec)
    rows = min(BLOCK_SIZE, BLOCK_VALUES // len(source.info.features))
    draw = BLOCK_SIZE / measure_cpu_time(lambda: source.draw(BLOCK_SIZE), BLOCK_COUNT)
    return draw / 1e6, rows / measure_cpu_time(lambda: source.read(rows), BLOCK_COUNT) / 1e6


if __name__ == "__main__":
    main(run_benchmarks)
