from primschema._shared.cli.process import run_as_process
from primtrain.cli import main


def run() -> None:
    run_as_process("primtrain", main)


if __name__ == "__main__":
    run()
