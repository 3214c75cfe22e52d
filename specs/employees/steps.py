import csv
from collections import Counter
from datetime import date
from statistics import mean

import pipectl


def staff(table, teams, hired_by, with_former):
    with table.open(newline="", encoding="utf-8-sig") as file:
        people = [
            row | {"age": int(row["age"]), "salary": int(row["salary"])}
            for row in csv.DictReader(file)
            if row["team"] in teams and date.fromisoformat(row["hired"]) <= hired_by
            if with_former or not row["left"]
        ]
    if not people:
        raise pipectl.Abort("nobody matches: widen --teams or --hired-by")
    pipectl.report(people=len(people))
    return people


def salaries(staff, bonus):
    by_team = Counter()
    for person in staff:
        by_team[person["team"]] += person["salary"] * (100 + bonus.get(person["team"], 0)) / 100
    return dict(sorted(by_team.items()))


def average_age(staff):
    return mean(person["age"] for person in staff)


def head_count(staff, country, max_age):
    return sum(person["country"] == country and person["age"] < max_age for person in staff)


def report(salaries, average_age, head_count, country, max_age, page):
    lines = [f"Salaries in {team}: {total:,.0f}" for team, total in salaries.items()]
    lines += [f"Average age: {average_age:.1f}", f"Under {max_age} in {country}: {head_count}"]
    text = "\n".join(lines)
    page.write_text(text + "\n", encoding="utf-8")
    return text
