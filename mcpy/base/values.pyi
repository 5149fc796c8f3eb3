from typing import Any, TypeAlias

from typing_extensions import Self, dataclass_transform

Plain: TypeAlias = Any

@dataclass_transform(frozen_default=True, kw_only_default=True, eq_default=False)
class Value:
    def replace(self, **changes: object) -> Self: ...
    def to_plain(self) -> Plain: ...
    @classmethod
    def from_plain(cls, plain: Plain) -> Self: ...

class ComparableValue(Value): ...
