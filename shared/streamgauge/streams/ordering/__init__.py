"""Row order of finite tables: `checks` detects a misleading one, and `reordered_source` changes it."""
