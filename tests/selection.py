"""The pytest plugin that deselects tests whose requirements are missing, and reports them."""

from collections import Counter

import pytest

from tests.requirements import REQUIREMENTS, get_requirement_names, is_available


class SelectionPlugin:
    def __init__(self, config):
        self.config = config
        self.deselected_counts = Counter()  # by the description of the missing requirement

    @pytest.hookimpl(trylast=True)  # after -k and -m, so only requested tests are counted
    def pytest_collection_modifyitems(self, items):
        selected, deselected = [], []
        for item in items:
            names = get_requirement_names(item)
            if self.config.getoption("--gpu") and "cupy" not in names:
                deselected.append(item)
            elif missing := self.find_missing_requirement(names):
                self.deselected_counts[missing.description] += 1
                deselected.append(item)
            else:
                selected.append(item)
        items[:] = selected
        self.config.hook.pytest_deselected(items=deselected)
        if hasattr(self.config, "workeroutput"):
            self.config.workeroutput["deselected_counts"] = dict(self.deselected_counts)

    def find_missing_requirement(self, names):
        """Under --no-skips only hardware counts, so that the other tests run and fail."""
        for name in names:
            requirement = REQUIREMENTS[name]
            is_optional = requirement.is_hardware or not self.config.getoption("--no-skips")
            if is_optional and not is_available(name):
                return requirement
        return None

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node):
        """Under pytest-xdist only the workers collect, and all of them get the same counts."""
        output = getattr(node, "workeroutput", {})  # a crashed worker has none
        self.deselected_counts |= Counter(output.get("deselected_counts"))

    def pytest_terminal_summary(self, terminalreporter):
        parts = [f"{count} for {text}" for text, count in self.deselected_counts.most_common()]
        if parts:
            terminalreporter.write_line(f"Deselected for missing requirements: {'; '.join(parts)}")

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self):
        return self.fail_if_skipped((yield))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self):
        return self.fail_if_skipped((yield))

    def fail_if_skipped(self, report):
        if report.skipped and self.config.getoption("--no-skips"):
            reason = str(report.longrepr)
            if "instruction set" not in reason and "needs a GPU" not in reason:
                report.outcome, report.longrepr = "failed", f"skipped under --no-skips: {reason}"
        return report
