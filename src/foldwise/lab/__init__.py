"""The lab: one interactive page that shows how a regression learns."""

from foldwise.lab.page import lab_html

__all__ = ["lab_html"]
