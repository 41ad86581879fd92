"""Runs each example of docs/adapters.md, with a scripted model."""

import importlib
import inspect
import re
from pathlib import Path

import pytest

from runcard.ledger.core.events import ActionTaken, MessageSent, ObservationMade
from support import frameworks
from support.frameworks import PROMPT, Script, events, needs, refund

PAGE = (Path(__file__).parents[3] / "docs/adapters.md").read_text()
SECTIONS = dict(section.split("\n", 1) for section in PAGE.split("\n## ")[1:])
SHARED = "What the examples share"
# Each example's library, its model, and the refunds that run of the two that the model asks for.
EXAMPLES = {
    "Pydantic AI": ("pydantic_ai", frameworks.pydantic_ai_model, [89.5]),
    "OpenAI Agents SDK": ("agents", frameworks.openai_agents_model, [89.5]),
    "LangGraph": ("langgraph", frameworks.langgraph_model, [89.5]),
    "LangChain": ("langchain", frameworks.langgraph_model, [89.5]),
    "OpenTelemetry": ("opentelemetry.sdk", frameworks.pydantic_ai_model, [89.5, 900]),
}


def code(heading, language="python"):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", SECTIONS[heading], re.S))


@pytest.mark.parametrize("heading", [heading for heading in SECTIONS if heading != SHARED and code(heading)])
def test_each_example_does_what_the_page_says(project, heading):
    library, model_for, refunded = EXAMPLES[heading]
    needs(library)
    project.write("refund.toml", code(SHARED, "toml"))
    names = {"model": model_for(Script(refund(89.5), refund(900), "It is settled."))}

    exec(code(SHARED) + code(heading), names)

    with names["ledger"] as ledger:
        run = ledger.resume()
        assert [each.arguments["amount"] for each in events(run, ActionTaken)] == refunded
        assert [each.status for each in events(run, ObservationMade)] == ["ok"] * len(refunded)
        assert [each.text for each in events(run, MessageSent)] == [PROMPT, "It is settled."]


@pytest.mark.parametrize(
    ("module", "library"),
    [
        ("pydantic_ai", "pydantic_ai"),
        ("openai_agents", "agents"),
        ("langgraph", "langgraph"),
        ("opentelemetry", "opentelemetry.sdk"),
    ],
)
def test_the_page_lists_each_public_name_with_its_arguments(module, library):
    needs(library)
    adapter = importlib.import_module(f"runcard.ledger.adapters.{module}")
    public = {name: getattr(adapter, name) for name in adapter.__all__}
    for name, made in list(public.items()):
        if isinstance(made, type):  # The methods that it overrides are the framework's to call.
            added = [each for each in vars(made) if each[0] != "_" and not hasattr(made.__base__, each)]
            public |= {f"{name}.{each}": getattr(made, each) for each in added}

    listed = re.findall(rf"^\| `{module}\.(.*?)` \|", SECTIONS["Reference"], re.M)

    assert listed == [name + arguments_of(made) for name, made in public.items()]


def arguments_of(function):
    given = inspect.signature(function.__init__ if isinstance(function, type) else function).parameters.values()
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in given if each.name != "self"]))
