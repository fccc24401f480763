name: outwarden
version: "0.1.0"
description: Checks each tool call with Outwarden
