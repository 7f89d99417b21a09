from ..inference.outputs import Extras, Row, pictures_of, probability_name, rows_of

__all__ = ["Extras", "Row", "pictures_of", "probability_name", "rows_of"]
