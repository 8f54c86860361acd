# Empties the target if the source is missing, so the source is counted first.
COPY <urn:kgc:source> TO <urn:kgc:target>
