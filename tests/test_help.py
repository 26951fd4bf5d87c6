"""`help()` explains every option of a public call, in numpydoc's layout."""

import inspect
import re

import pytest

import soilresponse as sr
from soilresponse.api.grid import Options


def public_calls():
    for name in sr.__all__:
        call = getattr(sr, name)
        if call is not sr.InputError:
            yield name, call
        if inspect.isclass(call):
            methods = (key for key in vars(call) if key[0] != "_" and inspect.isroutine(getattr(call, key)))
            yield from ((f"{name}.{key}", getattr(call, key)) for key in methods)


CALLS = dict(public_calls())


def section(call, heading):
    """The text under a heading, up to the next one."""
    parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(call), flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True)).get(heading, "")


def explained(call):
    """The names under Parameters that have a description below them."""
    entries = re.findall(r"^([\w*, ]+?)(?: :.*)?\n {4}\S", section(call, "Parameters"), flags=re.MULTILINE)
    return {name.strip(" *") for entry in entries for name in entry.split(",")}


@pytest.mark.parametrize("name", CALLS)
def test_every_option_is_explained(name):
    call = CALLS[name]
    signature, text = inspect.signature(call), inspect.getdoc(call)
    options = signature.parameters.keys() - {"self"}
    assert text
    if name.startswith("grid_"):
        options = options - {"options"} | Options.__annotations__.keys()
    if len(options) == 1 and "\n" not in text:  # one line will do, if it names the one argument
        assert f"`{options.pop()}`" in text
        return
    assert explained(call) == options
    assert inspect.isclass(call) or signature.return_annotation is None or section(call, "Returns")


def test_methods_are_among_the_calls():
    assert {"SuctionModel.predict", "SuctionModel.load", "Rules.needed_kpa"} <= CALLS.keys()
