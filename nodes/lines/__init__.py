"""lines"""

__all__: list[str] = []
