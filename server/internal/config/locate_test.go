package config

import "testing"

func TestLocateOverlooksFaults(t *testing.T) {
	const members = "server.1=a:1:2;11\nserver.2=b:1:2;b:12\n"
	for text, want := range map[string]Location{
		"dataDir : data \r\nclientPort 7\r\ntickTime=soon":                   {"data", "data", "0.0.0.0:7", ""},
		"dataDir=data\ndataLogDir=log\n" + members:                           {"data", "log", "b:12", ""},
		"dataDir=data\ndynamicConfigFile=dynamic":                            {"data", "data", "b:12", ""},
		"dataDir=data\ndynamicConfigFile=gone\nclientPort=7":                 {"data", "data", "0.0.0.0:7", ""},
		"dataDir=data\nserver.1=oops":                                        {"data", "data", "", ""},
		"dataDir=data\nsecureClientPort=8\nssl.keyStore.location=unreadable": {"data", "data", "", "0.0.0.0:8"},
	} {
		files{"zoo.cfg": text, "data/myid": "2\n", "dynamic": members}.enter(t)
		if got, err := Locate("zoo.cfg"); got != want || err != nil {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
	files{"zoo.cfg": "datadir=data"}.enter(t)
	_, err := Locate("zoo.cfg")
	wantError(t, err, `dataDir: not set; line 1 has "datadir"`)
}
