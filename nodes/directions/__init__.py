"""directions"""

__all__: list[str] = []
