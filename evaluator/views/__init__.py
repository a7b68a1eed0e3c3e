"""Reports as text, pages, charts and spreadsheets."""
