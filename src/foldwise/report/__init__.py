"""The report: one page that needs no network and no script."""

from foldwise.report.page import notebook_html, report_html

__all__ = ["notebook_html", "report_html"]
