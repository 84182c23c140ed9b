from memoryhub.client.claude_code.command import main

raise SystemExit(main())
