package harness

import "testing"

func TestAnAddressIsTranslatedWhereverTheStreamIsCut(t *testing.T) {
	const sent, want = "1127.77.1.2:5;127.0.0.1:6 127.7127.77.2.2", "1127.77.4.2:5;127.0.0.1:6 127.7127.77.4.2"
	for cut := range len(sent) {
		stream, translate := []byte(sent), translator(4)
		translate(stream[:cut])
		translate(stream[cut:])
		Equal(t, "the stream", string(stream), want)
	}
}
