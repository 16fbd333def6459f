"""Start the ShaTure app: `python app.py --help`."""

from demo.launch import main

if __name__ == "__main__":
    raise SystemExit(main())
