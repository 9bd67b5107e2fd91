"""The search for rows whose fields slid sideways."""
