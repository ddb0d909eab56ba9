"""What people look at: diagrams, the report page, and displays for notebooks."""
