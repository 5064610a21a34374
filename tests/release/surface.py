"""All that the packages offer to other programs, as one fact on each line.

At a release, save this script's output as a .txt file beside it, named after the commit.
"""

import inspect
from importlib import import_module
from typing import Literal, get_args, get_origin

PACKAGES = ("primschema", "primprep", "primtrain")


def command_facts(program):
    description = import_module(f"{program}.cli").PROGRAM
    typer_commands = description.typer_command(print).commands
    for command in description.commands:
        name, parameters = f"{program} {command.name}", typer_commands[command.name].params
        for place, argument in enumerate(command.arguments):
            yield f"{name}: argument {place} is {argument}"
        for parameter in parameters:
            spellings = [*parameter.opts, *parameter.secondary_opts]
            yield from (f"{name}: flag {flag}" for flag in spellings if flag.startswith("--"))
        for key, field in command.settings.model_fields.items():
            for kind in (field.annotation, *get_args(field.annotation)):
                if get_origin(kind) is Literal:
                    yield from (f"{name}: {key} may be {choice}" for choice in get_args(kind))
        keys = [*command.settings.model_fields, *(["json"] if command.as_json else [])]
        yield from (f"{name}: TOML key {key}" for key in keys)


def name_facts(package):
    module = import_module(package)
    for name in module.__all__:
        value = getattr(module, name)
        yield from _call_facts(f"{package}.{name}", value)
        if inspect.isclass(value):
            for member in _own_members(value):
                yield from _call_facts(f"{package}.{name}.{member}", getattr(value, member, None))


def _own_members(cls):
    """Those that our classes define, and not those that they get from torch or pydantic."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith(PACKAGES)]
    names = {name for base in ours for name in [*vars(base), *inspect.get_annotations(base)]}
    return sorted(name for name in names if not name.startswith(("_", "model_")))


def _call_facts(name, value):
    yield name
    is_error = inspect.isclass(value) and issubclass(value, Exception)
    if is_error or not callable(value):
        return
    named = [
        each
        for each in inspect.signature(value).parameters.values()
        if each.name != "self" and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]
    for place, parameter in enumerate(named):
        yield f"{name}: takes {parameter.name}"
        if parameter.kind is not parameter.KEYWORD_ONLY:
            yield f"{name}: argument {place} is {parameter.name}"
    required = [each.name for each in named if each.default is each.empty]
    yield f"{name}: requires {', '.join(required) or 'nothing'}"


def facts():
    commands = [fact for program in PACKAGES[1:] for fact in command_facts(program)]
    return commands + [fact for package in PACKAGES for fact in name_facts(package)]


if __name__ == "__main__":
    print(*facts(), sep="\n")
