def ingest(source):
    return {"source": source, "records": [1, 2, 3, 4, 5]}


def keep_even(ingest):
    return ingest | {"records": [record for record in ingest["records"] if record % 2 == 0]}


def enrich(filter):
    return filter | {"count": len(filter["records"])}


def summarise(enrich):
    return f"Source={enrich['source']} Records={enrich['records']} Count={enrich['count']}"
