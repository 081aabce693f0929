"""The error of a metrics source that gives no usable measurements."""


class LoadError(Exception):
    def __init__(self, problem: str, remedy: str) -> None:
        super().__init__(f"{problem}; {remedy}")
        self.problem = problem
        self.remedy = remedy
