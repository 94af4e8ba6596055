"""Find a method by its name, or take a user's own and check what it returns."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pkgutil import resolve_name

import numpy as np

from abcsn.errors import InputError
from abcsn.inference.options import one_of
from abcsn.inference.prior import prior_ranges
from abcsn.methods import METHODS
from abcsn.methods.context import Context
from abcsn.methods.method import Method, listed_name
from abcsn.posterior import Posterior
from abcsn.problem import Problem
from abcsn.runs.code import code_digest
from abcsn.runs.folder import STORE

MethodFunction = Callable[[Problem, Context], Posterior]
MethodLike = str | Method | MethodFunction


@dataclass(frozen=True)
class FunctionMethod(Method):
    function: MethodFunction

    @property
    def name(self) -> str:
        named = getattr(self.function, "func", self.function)  # of a functools.partial
        return str(getattr(named, "__name__", type(named).__name__)).strip("<>")

    def run(self, problem: Problem, context: Context) -> Posterior:
        return self.function(problem, context)


def find_method(given: MethodLike, argument: str = "method") -> Method:
    """`argument` is the name under which the user gave it, for messages."""
    if isinstance(given, str):
        one_of(argument, given, tuple(METHODS))
        built_in: Method = resolve_name(METHODS[given])()
        return built_in
    method = given if isinstance(given, Method) else _from_function(given, argument)
    if is_built_in(method):
        return method
    name = method.name
    if not (isinstance(name, str) and re.fullmatch(r"\w[\w-]*", name)):
        raise InputError(f"{argument}: the name {name!r} must be of letters, digits, _ and -")
    if name.lower() in (*METHODS, STORE):
        raise InputError(f"{argument}: abcsn uses the name '{name}' itself; give yours another")
    return method


def _from_function(given: object, argument: str) -> Method:
    if isinstance(given, type):
        raise InputError(f"{argument}: give an instance, {given.__name__}(), and not the class")
    expected = f"{argument}: expected a name, an abcsn.Method, or a function (problem, context)"
    if not callable(given):
        raise InputError(f"{expected}, not {given!r}")
    try:
        inspect.signature(given).bind("problem", "context")
    except (TypeError, ValueError) as error:
        raise InputError(f"{expected}; this one cannot be called so: {error}") from None
    return FunctionMethod(given)


def is_built_in(method: Method) -> bool:
    return listed_name(method) is not None


def code_identity(method: Method) -> dict[str, str]:
    """For a stored job's identity. The version of abcsn stands for the code of its own methods."""
    if is_built_in(method):
        return {}
    code = method.function if isinstance(method, FunctionMethod) else method
    return {"method's code": code_digest(code)}


def checked_result(
    result: object, method: Method, problem: Problem, context: Context, seconds: float
) -> Posterior:
    """What a method returned, with the record of its work filled in."""
    place, names = f"method {method.name}", tuple(method.inferred(problem))
    if not isinstance(result, Posterior):
        raise InputError(
            f"{place}: it returned {type(result).__name__}, and not a Posterior; "
            "return problem.posterior(samples)"
        )
    if tuple(result.names) != names:
        raise InputError(
            f"{place}: its posterior is of {', '.join(result.names)}, but it is to infer "
            f"{', '.join(names)}. To infer fewer, subclass abcsn.Method, define `inferred`, and "
            "give those names to problem.posterior"
        )
    samples = np.asarray(result.samples, dtype=float)
    if samples.shape[1:] != (len(names),) or len(samples) < 2:
        raise InputError(
            f"{place}: expected samples [draw, parameter] with at least 2 rows and "
            f"{len(names)} columns, not shape {samples.shape}"
        )
    ranges = prior_ranges({name: problem.priors[name] for name in names})
    for name, column in zip(names, samples.T, strict=True):
        low, high = ranges[name]
        if not np.isfinite(column).all():
            raise InputError(f"{place}: some samples of {name} are not finite")
        if column.min() < low or column.max() > high:
            raise InputError(
                f"{place}: its samples of {name} run from {column.min():g} to {column.max():g}, "
                f"but the prior only from {low:g} to {high:g}"
            )
        if column.min() == column.max():
            raise InputError(f"{place}: every sample of {name} is the same")
    statistics = result.statistics
    if not len(result.weights):
        statistics = {"ess": float(len(np.unique(samples, axis=0)))} | statistics
    return replace(
        result,
        samples=samples,
        ranges=ranges,
        statistics=statistics,
        seconds=seconds,
        n_simulations=context.outcomes["made"] or result.n_simulations,
        n_failed=context.outcomes["failed"] or result.n_failed,
        counts=dict(context.counts),
    )
