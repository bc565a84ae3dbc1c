"""Charts, tables and templates that know nothing of regression. The lab draws with them too."""
