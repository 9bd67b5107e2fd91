"""Every output: data docs, the terminal, JUnit, Markdown and CSV."""
