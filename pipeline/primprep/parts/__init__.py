"""Users' own filters, feature models, parsers, scorers, source readers and stages.

kinds.py says what each kind is given and what it returns. Any part may be:

- a function, or any other callable object. It is sent to the workers with its code and the values
  that it uses, so it may be defined in a notebook or a script.
- a class, or a `functools.partial` of one. Each worker makes one instance, so load a large model in
  `__init__`. If that has a `device` parameter, it gets "cpu" or "cuda".
- "module:name", which each worker imports. The module may be in the current folder.
- the name of an entry point, in the group that its kind names.

A part's results are cached under a digest of its code and of the helpers, constants and closure
values that it uses. Files that it opens are not in the digest. When one changes, such as a file of
weights, change a `version` attribute of the function or class. A result must depend
only on the part's input, and not on the records that came before.
"""
