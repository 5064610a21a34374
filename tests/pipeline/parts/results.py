def items(dataset):
    return [item for split in dataset.manifest.splits for item in dataset.items(split).to_pylist()]


def computed(dataset):
    """The stages that ran, and why."""
    return {report.stage: report.reason for report in dataset.stages if report.computed_partitions}


def captions(count=40, **extra):
    """Records of a JSON Lines source. Each extra key is a function of the record's number."""
    return [
        {
            "image": f"{number}.jpg",
            "caption": f"A {('red', 'old')[number % 2]} chair stands in room {number}.",
            "split": "test" if number % 5 == 0 else "train",
            **{key: value(number) for key, value in extra.items()},
        }
        for number in range(count)
    ]
