"""The HTML report: a module for each part of the page, and the templates."""
