"""The report's sections. Each yields its elements, and `report/page.py` names and orders them."""
