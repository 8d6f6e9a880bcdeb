"""The catalog that a person can try the command on before configuring one."""

DEMO_TOOLS = (
    {
        "id": "filesystem_read",
        "description": "Read local files and list folders.",
        "tags": "files, read",
        "permissions": "read_files",
        "tokens": 80,
        "fallback_id": "docs_search",
    },
    {
        "id": "filesystem_write",
        "description": "Write, edit or delete local files.",
        "tags": "files, write",
        "permissions": "write_files",
        "tokens": 90,
    },
    {
        "id": "github_search",
        "description": "Search GitHub issues, pull requests and code.",
        "tags": "issues",
        "permissions": "read_github",
        "tokens": 120,
    },
    {
        "id": "browser",
        "description": "Open a web page or URL, click, fill forms and take screenshots.",
        "tags": "web",
        "permissions": "network",
        "tokens": 300,
    },
    {
        "id": "docs_search",
        "description": "Search the documentation of libraries and APIs.",
        "tokens": 100,
    },
    {
        "id": "memory_select",
        "description": "Recall facts, notes and decisions from earlier conversations.",
        "tokens": 60,
    },
    {
        "id": "shell",
        "description": "Run a terminal command, a script or the tests.",
        "permissions": "execute",
        "tokens": 150,
    },
)
