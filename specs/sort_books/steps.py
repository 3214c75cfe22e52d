import csv

import pipectl


def load(table):
    with table.open(newline="", encoding="utf-8-sig") as file:
        books = [{"title": row["title"], "year": int(row["year"])} for row in csv.DictReader(file)]
    pipectl.report(read=len(books))
    return books


def save(load, by, table):
    with table.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, ["title", "year"])
        writer.writeheader()
        writer.writerows(sorted(load, key=lambda book: book[by]))
    pipectl.report(written=len(load))
