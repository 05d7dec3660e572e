"""From requests to cases. The command line and the Python interface both plan through this."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from ...core.errors import InputError
from ...core.not_run import NotRun
from ...core.operator import Operator
from ...core.options import Options
from ...core.request import Request
from ...subjects.missing import NoSubject
from ..pool.pool import Pool
from .drawing import random_fields
from .naming import NamedSubjects
from .routes import Routes
from .scaling import is_too_large_for_the_cpu, scaled_down
from .selection import Chosen, Selection
from .targets import DeviceChoice


class Planner:
    def __init__(
        self,
        pool: Pool,
        device: DeviceChoice,
        named: NamedSubjects,
        options: Options,
        *,
        is_mixed: bool = False,
        explain: bool = False,
        dry_run: bool = False,
    ) -> None:
        """`is_mixed` says that the requests may be for several operators. A `dry_run` compiles nothing."""
        if options.sanitize:
            if device.name.lower() not in ("auto", "cpu"):
                raise InputError("--sanitize needs --device cpu")
            device = replace(device, name="cpu")
            options = replace(options, time=False)  # The time would be the sanitizer's.
        self.devices = device.find_all(pool)
        """The targets of each device."""
        self.options = options
        self._pool = pool
        self._named = named
        self._is_mixed = is_mixed
        self._explain = explain
        self._dry_run = dry_run
        self._selections: dict[tuple[type[Operator], int], Selection] = {}
        self._routes = Routes(pool, dry_run=dry_run)

    def expected(self, op: str | None) -> Iterator[str | NotRun]:
        """Yields the name of each subject that is asked to run, and a record for each file that cannot."""
        return self._named.expected(op, self.devices[0])

    def plan(self, request: Request, selection: Selection | None = None) -> Chosen:
        """Returns the cases for one problem, by default on the first device. Raises InputError if there is none."""
        cases, passed_over = (selection or self._selection(request.operator, 0)).choose(request.given, self.options)
        if request.calls != 1:
            cases = [replace(case, calls=request.calls) for case in cases]
        return Chosen(cases, passed_over)

    def split_by_direction(self, request: Request, turn: int) -> Iterator[tuple[Selection, Request]]:
        """Yields a request for each direction that should run, with its subjects. The devices take turns."""
        for selection, given in self._selection(request.operator, turn).for_each_direction(request.given):
            yield selection, replace(request, given=given)

    def random_requests(self, operator: type[Operator], given: Mapping[str, Any], count: int) -> Iterator[Request]:
        """Yields requests for seeded random problems, which suit the first subject that is named."""
        selection = self._selection(operator, 0)
        subject = selection.named[0][0] if selection.named else NoSubject(operator, selection.targets[0], "")
        for fields in random_fields(subject, given, self.options.seed, count):
            yield Request(operator, fields)

    def is_too_large(self, problem: Operator) -> bool:
        """Returns whether the problem would take long on this device. A dry run takes no time."""
        return not (self.devices[0][0].is_gpu or self._dry_run) and is_too_large_for_the_cpu(problem)

    def scale_down(self, requests: Iterable[Request | NotRun]) -> list[Request | NotRun]:
        """Returns the requests, with each that is too large for the CPU made smaller. Those that meet are joined."""
        distinct: dict[Hashable, Request | NotRun] = {}
        for request in requests:
            if isinstance(request, NotRun):
                distinct[request.id] = request
                continue
            request = self._scaled_down(request)
            problem = request.operator.from_fields(request.given)
            if isinstance(first := distinct.get(problem), Request):
                request = first.joined(request)
            distinct[problem] = request
        return list(distinct.values())

    def _scaled_down(self, request: Request) -> Request:
        problem = request.operator.from_fields(request.given)
        if not is_too_large_for_the_cpu(problem):
            return request
        subject = None
        selection = replace(self._selection(request.operator, 0), solutions=())
        for case in selection.choose(request.given, self.options).cases:
            if case.plan:  # The first of the user's subjects that takes the problem must take the smaller one too.
                subject, problem = case.subject, case.problem
                break
        smaller = scaled_down(problem, subject)
        if smaller == problem:
            return request
        before, after = problem.fields(), smaller.fields()
        settled = {*request.given, *smaller.size_names}
        given = {name: value for name, value in after.items() if name in settled or value != before[name]}
        return replace(request, given=given, scaled_from=(problem,))

    def _selection(self, operator: type[Operator], turn: int) -> Selection:
        device = turn % len(self.devices)
        if (operator, device) not in self._selections:
            if not self._dry_run:
                self._pool.prepare(self.devices[device][0], operator)
            selection = self._named.selection(operator, self.devices[device], is_mixed=self._is_mixed)
            self._selections[operator, device] = replace(selection, explain=self._explain, routes=self._routes)
        return self._selections[operator, device]
