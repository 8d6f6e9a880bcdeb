"""The tools that clients send: their own, and those of eight servers, named as each client does."""

SERVERS = {
    "calendar": {
        "create_event": "Create a calendar event.",
        "list_events": "List the events of a calendar.",
        "delete_event": "Delete a calendar event.",
        "find_free_time": "Find a time at which all attendees are free.",
    },
    "slack": {
        "post_message": "Post a message to a channel.",
        "list_channels": "List the channels of the workspace.",
        "add_reaction": "Add an emoji reaction to a message.",
        "get_thread": "Get the replies in a thread.",
    },
    "jira": {
        "create_issue": "Create an issue.",
        "get_issue": "Get an issue.",
        "close_sprint": "Close a sprint.",
        "log_work": "Log hours of work on an issue.",
    },
    "weather": {
        "get_forecast": "Get the weather forecast for a city.",
        "get_alerts": "Get the storm alerts for a region.",
        "get_tides": "Get the tides of a harbour.",
        "get_pollen": "Get the pollen count.",
    },
    "kubernetes": {
        "list_pods": "List the pods of a cluster.",
        "scale_deployment": "Scale a deployment to a number of replicas.",
        "drain_node": "Drain a node.",
        "get_logs": "Get the logs of a pod.",
    },
    "stripe": {
        "refund_payment": "Refund a payment.",
        "list_invoices": "List a customer's invoices.",
        "cancel_subscription": "Cancel a subscription.",
        "create_coupon": "Create a coupon.",
    },
    "okta": {
        "reset_password": "Reset a user's password.",
        "suspend_account": "Suspend an account.",
        "list_groups": "List the groups of the directory.",
        "revoke_sessions": "Revoke an account's sessions.",
    },
    "spotify": {
        "play_album": "Play an album.",
        "create_playlist": "Create a playlist.",
        "set_volume": "Set the volume of the speaker.",
        "get_lyrics": "Get the lyrics of a song.",
    },
}

OPENCODE = {
    "bash": "Run a shell command.",
    "edit": "Replace text in a file.",
    "glob": "Find files by a pattern of their names.",
    "grep": "Search the contents of files.",
    "read": "Read a file.",
    "todowrite": "Keep a list of things to do.",
    "webfetch": "Fetch a URL.",
    "write": "Write a file.",
}
COPILOT = {
    "bash": "Run a shell command.",
    "read_bash": "Read the output of a running command.",
    "write_bash": "Send input to a running command.",
    "stop_bash": "Stop a running command.",
    "list_bash": "List the running commands.",
    "read_agent": "Read an agent's result.",
    "read_inbox": "Read what other agents have sent.",
    "list_agents": "List the agents.",
    "report_intent": "Say what you are about to do.",
    "web_fetch": "Fetch a URL.",
    "view": "View a file.",
}
CLAUDE_CODE = {
    "Bash": "Run a shell command.",
    "Edit": "Replace text in a file.",
    "Read": "Read a file.",
    "TodoWrite": "Keep a list of things to do.",
}
HERMES = {
    "terminal": "Run a shell command.",
    "read_file": "Read a file.",
    "browser_navigate": "Open a page.",
    "browser_click": "Click on an element.",
    "browser_snapshot": "Describe the page.",
}
GOOSE = {
    "developer__shell": "Execute a command in the shell.",
    "developer__text_editor": "View, write and edit a file.",
    "platform__manage_extensions": "Turn extensions on or off.",
    "recipe__final_output": "Give the recipe's result.",
}
CLINE = {
    "execute_command": "Run a command on the system.",
    "read_file": "Read the contents of a file.",
    "write_to_file": "Write content to a file.",
    "replace_in_file": "Replace sections of a file.",
    "list_files": "List the files of a directory.",
    "list_code_definition_names": "List the definitions in source code.",
    "search_files": "Search files with a regular expression.",
    "ask_followup_question": "Ask the user a question.",
    "attempt_completion": "Present the result of your work.",
    "plan_mode_respond": "Respond while planning.",
}

# Real schemas are long, and tools that cost little would pass untouched.
_FIELD = {"type": "string", "description": "An optional value, which is passed on as it is given."}
_SCHEMA = {"type": "object", "properties": dict.fromkeys(("alpha", "beta", "gamma"), _FIELD)}


def functions(descriptions):
    return [
        {"type": "function", "function": {"name": name, "description": text, "parameters": _SCHEMA}}
        for name, text in descriptions.items()
    ]


def tools_of(own, style):
    """A client's own tools, and then the servers', named in a style such as `{server}_{tool}`."""
    descriptions = dict(own)
    for server, tools in SERVERS.items():
        for tool, text in tools.items():
            descriptions[style.format(server=server, tool=tool)] = text
    return functions(descriptions)


TOOLS = tools_of(OPENCODE, "{server}_{tool}")
