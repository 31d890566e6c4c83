GOES_LIVE = False
SHOWS = ["SyntaxError", "0 failed, 6 passed", r"Exit code 0(?s:.*)exited with 1"]
MISTAKES = {
    "%%part shell": [
        ("code = process.poll()", "code = process.poll() or None", "0 is an exit code"),
        (
            "        finally:\n",
            "        except OSError:\n            raise\n        else:\n",
            "Ctrl-C",
        ),
        ("k.upper()", "k", "either case"),
        ("stderr=output,", "stderr=subprocess.DEVNULL,", "both streams"),
        ("clean_env() | variables", "os.environ | variables", "clean_env"),
        ("            stdin=subprocess.DEVNULL,\n", "", "DEVNULL"),
        ("            kill_group(process.pid)\n", "            process.kill()\n", "kill_group"),
    ],
}
