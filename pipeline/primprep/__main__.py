from primprep.cli import main
from primschema._shared.cli.process import run_as_process


def run() -> None:
    run_as_process("primprep", main)


if __name__ == "__main__":
    run()
