package imagetest

// Command is the image's entry point, followed by its command. It is for the tests that do not build
// the image, and one that does compares the two.
func Command() []string {
	return []string{"zabkeeper", "container", "--uid", "1000", "--", "zkServer.sh", "start-foreground"}
}

// Variables is Command for the image's environment, except PATH.
func Variables() []string {
	return []string{"ZOOCFGDIR=/conf", "ZOO_CONF_DIR=/conf", "ZOO_DATA_DIR=/data", "ZOO_DATA_LOG_DIR=/datalog", "ZOO_LOG_DIR=/logs"}
}
