"""The review page, the SPARQL endpoint and the HTML report. Only the server needs the web extra."""
