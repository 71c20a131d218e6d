from scripts.reference import FOLDERS, generated

files = generated()
for folder in FOLDERS:
    folder.mkdir(exist_ok=True)
    for stale in set(folder.glob("*.md")) - files.keys():
        stale.unlink()
for path, text in files.items():
    path.write_text(text, "utf-8", newline="\n")
