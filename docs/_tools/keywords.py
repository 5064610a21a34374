"""A Griffe extension that documents the keywords which `keywords_of` gives a function.

Griffe reads the source, where such a function takes a single `settings` object.
"""

import inspect
import pkgutil

import griffe


class Keywords(griffe.Extension):
    def on_function_instance(self, *, func: griffe.Function, **_: object) -> None:
        if not any(each.callable_path.endswith(".keywords_of") for each in func.decorators):
            return
        function = pkgutil.resolve_name(func.path)
        func.parameters = griffe.Parameters(
            *map(_parameter, inspect.signature(function).parameters.values())
        )
        func.docstring.value = inspect.getdoc(function)


def _parameter(parameter: inspect.Parameter) -> griffe.Parameter:
    # A path or a dataset is converted, so its annotation is not what a caller passes.
    annotation = inspect.formatannotation(parameter.annotation)
    converted = annotation == "str" or any(x in annotation for x in ("Annotated", "Any", "Path"))
    return griffe.Parameter(
        parameter.name,
        annotation=None if converted else annotation,
        kind=griffe.ParameterKind[parameter.kind.name.lower()],
        default=None if parameter.default is parameter.empty else repr(parameter.default),
    )
